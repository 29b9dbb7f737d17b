from tests.feeding.conftest import clips, mixed

__all__ = ["clips", "mixed"]
