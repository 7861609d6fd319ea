"""The registry of methods. Each is a scikit-learn outlier detector in a file of its own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rangeguard.core.errors import RangeguardError

if TYPE_CHECKING:
    from rangeguard.detectors.base import Detector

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


def detector_class(method: str) -> "type[Detector]":
    if method not in METHODS:
        raise RangeguardError(f"{method!r} is not a method; choose from {', '.join(METHODS)}")
    module, name = METHODS[method].rsplit(".", 1)
    found: type[Detector] = getattr(import_module(f"{__name__}.{module}"), name)
    return found


def make_detector(
    method: str, preset: str | None = None, seed: int = 0, device: str = "auto", **options: Any
) -> "Detector":
    """An unfitted detector: its defaults, then a paper's preset, then the options."""
    cls = detector_class(method)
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
    shared = {k: v for k, v in {"seed": seed, "device": device}.items() if k in defaults}
    return cls(**{**shared, **(cls.presets[preset] if preset else {}), **options})


def _same_kind(value: object, default: object) -> bool:
    if default is None or value is None:
        return default is None
    return isinstance(value, (int, float) if isinstance(default, float) else type(default))


def __getattr__(name: str) -> "type[Detector]":
    for method, path in METHODS.items():
        if path.endswith(f".{name}"):
            return detector_class(method)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
