"""Pretrained neural encoders in ONNX files: their front ends, their int8 form, their vectors."""
