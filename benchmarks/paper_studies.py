"""The reduced experiments behind docs/results.md. paper_tables.py runs and tabulates them."""

from pathlib import Path

from rangeguard import read
from rangeguard.experiments import Plan, Split, read_settings
from rangeguard.experiments.settings import drawn, each_alone

LOF = "sklearn.neighbors.LocalOutlierFactor(n_neighbors=5, novelty=True"
KNN = "pyod.models.knn.KNN("
PEERS = (
    f"scikit-learn LOF, 5 neighbours={LOF})",
    f"scikit-learn LOF, whole library={LOF}, calibrate=False)",
    f"PyOD KNN={KNN})",
    f"PyOD KNN, whole library={KNN}calibrate=False)",
)
SHALLOW = ("ocsvm", "iforest", "lof", "rpd")
SPHERES = ("deep-svdd", "dmsvdd", "dmmsvdd", "dmmsad")
FOR_SIZES = ("ocsvm", "iforest", "kde", "ae", "deep-svdd", "dmsvdd", "dmmsvdd")


def load(vehicles: Path) -> dict[str, tuple[Split, Plan]]:
    """Each data set, with one repeat of its four settings."""
    measured = Split(read(vehicles / "train.npz"), read(vehicles / "test.npz"))
    aircraft, ships = Split.simulated("aircraft", 300), Split.simulated("ships", 2000)
    return {
        "vehicles": (
            measured,
            Plan(repeats=1, settings=read_settings(vehicles / "libraries.json")),
        ),
        "aircraft": (aircraft, Plan(repeats=1, settings=drawn(aircraft.types, 0.6, 4))),
        "ships": (ships, Plan(repeats=1, settings=each_alone(ships.types))),
    }


# Name: data set, protocol, and the changes to that data set's plan.
STUDIES = {
    "vehicles": ("vehicles", "rejection", {"methods": ["all"]}),
    "aircraft": ("aircraft", "rejection", {"methods": ["all"]}),
    "ships": ("ships", "rejection", {"methods": ["all"]}),
    "vehicles-conditions": ("vehicles", "conditions", {"add": PEERS}),
    "aircraft-conditions": ("aircraft", "conditions", {"add": PEERS}),
    "ships-conditions": ("ships", "conditions", {"add": PEERS}),
    "vehicles-ablation": ("vehicles", "ablation", {}),
    "aircraft-ablation": ("aircraft", "ablation", {}),
    "ships-pollution": ("ships", "pollution", {"preset": "paper-b"}),
    "ships-labelled": ("ships", "labelled", {"preset": "paper-b", "methods": ["deep-sad"]}),
    "ships-several-normal": ("ships", "several-normal", {"preset": "paper-b", "settings": None}),
    "ships-timing": ("ships", "timing", {"preset": "paper-b"}),
    "vehicles-sizes": ("vehicles", "sizes", {"methods": FOR_SIZES}),
    "aircraft-sizes": ("aircraft", "sizes", {"methods": FOR_SIZES}),
    "vehicles-labelled": ("vehicles", "labelled", {"anomaly_types": 1}),
    "vehicles-pollution": ("vehicles", "pollution", {"methods": SHALLOW}),
    "aircraft-pollution": ("aircraft", "pollution", {"methods": SHALLOW}),
    "vehicles-published": ("vehicles", "rejection", {"preset": "paper-a", "methods": SPHERES}),
    "aircraft-published": ("aircraft", "rejection", {"preset": "paper-a", "methods": SPHERES}),
}
