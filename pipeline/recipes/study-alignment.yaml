description: Is anything lost if all speakers share the background's alignment? (Liu, 7.4.4)
extends: liu2009
stages:
  ubm:   {max_duration: 10}
  ratio: {method: {sweep: [shared, separate]}}
