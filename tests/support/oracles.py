"""scikit-learn's metrics, from the folder that `make` installs requirements-oracles.txt into."""

import sys

sys.path.append(folder := f"{sys.prefix}/oracles")
try:
    from sklearn import metrics as sklearn
finally:
    sys.path.remove(folder)

__all__ = ["sklearn"]
