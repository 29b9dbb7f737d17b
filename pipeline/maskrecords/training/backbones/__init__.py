"""Pretrained encoders: finding their files, and making Keras models of them."""
