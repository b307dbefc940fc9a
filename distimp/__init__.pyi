from . import datasets as datasets
from .errors import InputError as InputError
from .errors import RunError as RunError
from .execute.clusters import open_cluster as open_cluster
from .measure.weighting import Weighting as Weighting
from .panel.convert import convert as convert
from .panel.labels import forward_labels as forward_labels
from .panel.panel import Panel as Panel
from .panel.preparation import Preparation as Preparation
from .panel.reading import read_panel as read_panel
from .plan.groups import CorrelationClusters as CorrelationClusters
from .plan.splitters import CombinatorialPurgedKFold as CombinatorialPurgedKFold
from .plan.splitters import PurgedKFold as PurgedKFold
from .plan.splitters import WalkForward as WalkForward
from .plan.windows import Windows as Windows
from .result import Result as Result
from .result import load as load
from .study import Study as Study
from .study import importance as importance
from .trees.forest import ForestClassifier as ForestClassifier
from .trees.forest import ForestRegressor as ForestRegressor

__version__: str
