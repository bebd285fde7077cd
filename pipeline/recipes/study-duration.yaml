description: Are longer segments better than single frames? (Liu, 7.5.2)
extends: liu2009
stages:
  ubm:   {max_duration: {sweep: [1, 5, 10, 15]}}
  ratio: {method: {sweep: [separate, shared]}}
