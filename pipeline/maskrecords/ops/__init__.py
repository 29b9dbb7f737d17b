"""TensorFlow graph functions for images, masks and boxes, and the same as Keras layers."""

from maskrecords import cuda
from maskrecords.lazy import lazy_exports

# All our code that uses TensorFlow imports this package first.
cuda.load_solver()

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "geometry": ["center_crop", "center_square", "fit", "pad", "resize", "resize_short_side"],
        "grid": ["decode_grid", "encode_grid"],
        "layers": [
            "CenterCrop",
            "CenterSquare",
            "Fit",
            "Pad",
            "Resize",
            "ResizeShortSide",
            "Standardize",
        ],
    },
)
