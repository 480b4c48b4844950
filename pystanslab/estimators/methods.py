"""The methods of testing, by name."""

from pystanslab.engines.choose import sampling_engine
from pystanslab.errors import require_choice
from pystanslab.estimators.comparison import compare
from pystanslab.estimators.findings import Findings
from pystanslab.estimators.indicator.run import sample_indicators
from pystanslab.estimators.settings import Settings
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import list_hypotheses, require_testable
from pystanslab.spec.resolve import Spec


def require_method(method: str, settings: Settings) -> None:
    require_choice("method", method, ("bridge", "indicator"))
    sampling_engine(settings.engine)


def run_test(spec: Spec, method: str, settings: Settings, progress: Progress) -> Findings:
    require_method(method, settings)
    require_testable(spec)
    if method == "indicator":
        return sample_indicators(spec, settings, progress)
    return compare(spec, list_hypotheses(spec), settings, progress)
