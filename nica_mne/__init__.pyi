from . import datasets as datasets
from .adapters.rest import add_rest_events as add_rest_events
from .analysis.stability import component_stability as component_stability
from .analysis.surrogates import surrogate_test as surrogate_test
from .core.metrics import amari_index as amari_index
from .core.metrics import mcc as mcc
from .decoding.api import compare as compare
from .decoding.api import decode as decode
from .decoding.curves import decode_over_time as decode_over_time
from .decoding.curves import learning_curve as learning_curve
from .decoding.experiment import layer_experiment as layer_experiment
from .decoding.results import Comparison as Comparison
from .decoding.results import Curve as Curve
from .decoding.results import Decoding as Decoding
from .estimators.delta_snica import DeltaSNICA as DeltaSNICA
from .estimators.gcl import GCL as GCL
from .estimators.hmm_nica import HMMNICA as HMMNICA
from .estimators.iia import IIA as IIA
from .estimators.ivae import IVAE as IVAE
from .estimators.linear_ica import LinearICA as LinearICA
from .estimators.nonlinear import NothingFoundWarning as NothingFoundWarning
from .estimators.pcl import PCL as PCL
from .estimators.reading import read_nica as read_nica
from .estimators.tcl import TCL as TCL
from .report.study import make_report as make_report

__version__: str
