"""The registry of methods. Each is a scikit-learn outlier detector in a file of its own.

Import one by its class, as in `from rangeguard.detectors import Lof`, or make one by its name with
`make_detector`. The deep methods need the extra `deep`.
"""

# `inspect.signature`, and so `help`, would look up the names that only type checkers import.
from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rangeguard.core.errors import RangeguardError, import_extra

if TYPE_CHECKING:
    from rangeguard.detectors.base import Detector

    # For editors, which do not follow `__getattr__`.
    from rangeguard.detectors.deep.ae import Ae as Ae
    from rangeguard.detectors.deep.cae import Cae as Cae
    from rangeguard.detectors.deep.conad import ConAd as ConAd
    from rangeguard.detectors.deep.deep_sad import DeepSad as DeepSad
    from rangeguard.detectors.deep.deep_svdd import DeepSvdd as DeepSvdd
    from rangeguard.detectors.deep.dmmsad import Dmmsad as Dmmsad
    from rangeguard.detectors.deep.dmmsvdd import Dmmsvdd as Dmmsvdd
    from rangeguard.detectors.deep.dmsvdd import Dmsvdd as Dmsvdd
    from rangeguard.detectors.deep.hrn import Hrn as Hrn
    from rangeguard.detectors.deep.memae import MemAe as MemAe
    from rangeguard.detectors.deep.mpn import Mpn as Mpn
    from rangeguard.detectors.deep.neutral import Neutral as Neutral
    from rangeguard.detectors.deep.vae import Vae as Vae
    from rangeguard.detectors.match import Match as Match
    from rangeguard.detectors.shallow.iforest import IForest as IForest
    from rangeguard.detectors.shallow.kde import Kde as Kde
    from rangeguard.detectors.shallow.lof import Lof as Lof
    from rangeguard.detectors.shallow.ocsvm import OcSvm as OcSvm
    from rangeguard.detectors.shallow.rpd import Rpd as Rpd
    from rangeguard.detectors.shallow.svdd import Svdd as Svdd

# Name: module and class, imported on first use, since most of them load PyTorch.
METHODS = {
    "match": "match.Match",
    "dmmsvdd": "deep.dmmsvdd.Dmmsvdd",
    "dmmsad": "deep.dmmsad.Dmmsad",
    "dmsvdd": "deep.dmsvdd.Dmsvdd",
    "deep-svdd": "deep.deep_svdd.DeepSvdd",
    "deep-sad": "deep.deep_sad.DeepSad",
    "ae": "deep.ae.Ae",
    "cae": "deep.cae.Cae",
    "vae": "deep.vae.Vae",
    "memae": "deep.memae.MemAe",
    "conad": "deep.conad.ConAd",
    "mpn": "deep.mpn.Mpn",
    "hrn": "deep.hrn.Hrn",
    "neutral": "deep.neutral.Neutral",
    "ocsvm": "shallow.ocsvm.OcSvm",
    "svdd": "shallow.svdd.Svdd",
    "iforest": "shallow.iforest.IForest",
    "lof": "shallow.lof.Lof",
    "kde": "shallow.kde.Kde",
    "rpd": "shallow.rpd.Rpd",
}


def detector_class(method: str) -> type[Detector]:
    if method not in METHODS:
        raise RangeguardError(f"{method!r} is not a method; choose from {', '.join(METHODS)}")
    module, name = METHODS[method].rsplit(".", 1)
    if _is_deep(method):
        import_extra("torch", "deep")
    found: type[Detector] = getattr(import_module(f"{__name__}.{module}"), name)
    return found


def make_detector(
    method: str, preset: str | None = None, seed: int = 0, device: str = "auto", **options: Any
) -> Detector:
    """An unfitted detector: its defaults, then a paper's preset, then the options.

    Parameters
    ----------
    method : one of `METHODS`
    preset : "paper-a" or "paper-b", optional
    seed, device
        For the methods that take them.
    **options
        The constructor's arguments. `make_detector(method).get_params()` lists them.
    """
    cls = detector_class(method)
    options = {name: _plain(value) for name, value in options.items()}
    if preset is not None and preset not in cls.presets:
        choices = ", ".join(cls.presets) or "none"
        raise RangeguardError(f"{method} has no preset {preset!r}; its presets: {choices}")
    defaults = cls().get_params()
    for name, value in options.items():
        if name not in defaults:
            raise RangeguardError(
                f"{method} has no option {name!r}; its options: {', '.join(defaults) or 'none'}"
            )
        if not _same_kind(value, defaults[name]):
            raise RangeguardError(
                f"{method}'s option {name} takes a value like {defaults[name]!r}, not {value!r}"
            )
    shared = {k: v for k, v in {"seed": _plain(seed), "device": device}.items() if k in defaults}
    return cls(**{**shared, **(cls.presets[preset] if preset else {}), **options})


def installed_methods() -> list[str]:
    """The methods that can run here."""
    return [method for method in METHODS if not _is_deep(method) or find_spec("torch")]


def _is_deep(method: str) -> bool:
    return METHODS[method].startswith("deep.")


def _plain(value: Any) -> Any:
    """A NumPy scalar as Python's own, which PyTorch and a model file's JSON take."""
    return value.item() if getattr(value, "shape", None) == () else value


def _same_kind(value: object, default: object) -> bool:
    if default is None or value is None:
        return default is None
    return isinstance(value, (int, float) if isinstance(default, float) else type(default))


def _class_name(method: str) -> str:
    return METHODS[method].rpartition(".")[2]


def __getattr__(name: str) -> type[Detector]:
    for method in METHODS:
        if _class_name(method) == name:
            return detector_class(method)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ["METHODS", "detector_class", "installed_methods", "make_detector"]
__all__ += map(_class_name, installed_methods())


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
