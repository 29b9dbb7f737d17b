"""The matrices that change the saturation and the hue of RGB colours."""

import numpy as np

# Takes a colour to its luma and two axes of chroma, in whose plane saturation and hue act.
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
LUMA, CHROMA, CHROMA_TURNED = (
    (np.linalg.inv(_TO_YIQ) @ part @ _TO_YIQ).astype(np.float32)
    for part in (np.diag([1, 0, 0]), np.diag([0, 1, 1]), [[0, 0, 0], [0, 0, -1], [0, 1, 0]])
)
