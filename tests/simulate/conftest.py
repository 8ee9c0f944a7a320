from tests.simulate.playing import play

__all__ = ["play"]
