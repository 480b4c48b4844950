"""Plots, notebook display and the HTML report."""

import html.parser
import pickle

import numpy as np
import pytest
from matplotlib import pyplot
from support import design_data, simulate

import pystanslab as psl

AWKWARD = "<script>$\\frac$ */\n&"


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module")
def result():
    data = simulate(1, groups=10).rename(columns={"g": AWKWARD})
    data["f"] = data["f"].replace("b", "b" + AWKWARD)
    data.loc[0, "x"] = np.nan
    return psl.Model(f"y ~ x + f + (1 | `{AWKWARD}`)", data, missing="drop").test_zero(seed=7)


def test_the_mass_at_zero_is_a_bar_and_the_rest_an_area(result):
    bars, curves = result.plot().axes
    prob_zero = result.summary()["prob_zero"].item()
    assert [each.get_height() for each in bars.patches] == pytest.approx([0.5, prob_zero])
    heights, edges, _ = curves.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1 - prob_zero, abs=0.01)


def test_a_prior_on_the_variance_is_drawn_as_a_density_of_the_sd():
    prior = psl.variance_prior(psl.SpikeSlab(psl.Exponential(2), 0.2), "g")
    result = psl.Model("y ~ x + (1 | g)", simulate(1), priors=[prior]).test_zero(seed=1)
    sds, heights = result.plot().axes[1].lines[0].get_data()
    np.testing.assert_allclose(heights, 0.8 * 2 * np.exp(-2 * sds**2) * 2 * sds)


def test_the_printout_vouches_only_for_the_numerics(result):
    assert "All numerical checks passed." in repr(result)
    assert "predictive_checks()" in repr(result)


def test_figures_are_returned_and_not_left_open(result):
    figure = result.plot_diagnostics("rank")
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert pyplot.get_fignums() == []
    with pytest.raises(psl.OptionError, match="Did you mean 'forest'"):
        result.plot_diagnostics("forrest")


def test_a_notebook_shows_names_as_text(result):
    for shown in (result, result.predictive_checks()):
        page = Page(shown._repr_html_())
        assert page.tags == {"div", "p", "table", "tr", "th", "td"}
        assert AWKWARD.replace("\n", "\\n") in page.text


def test_the_report_is_whole_and_self_contained(result, tmp_path):
    page = Page(result.report(tmp_path / "report.html").read_text("utf-8"))
    assert "script" not in page.tags
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)
    assert sum(link.startswith("data:") for link in page.links) == 9
    for text in (
        AWKWARD.replace("\n", "\\n"),
        "1 more dropped",
        f"{result.summary()['log_bf10'].item():.3f}",
        "HalfStudentT",
        "reweighted",
        "Prior predictive checks",
        "rhat",
        "seed 7",
        f"pystanslab {psl.__version__}",
        "target +=",
    ):
        assert text in page.text


def test_bounds_coefficients_and_finite_slabs_have_plots():
    priors = [
        psl.coef_prior(psl.SpikeSlab(psl.Normal(0, 1)), term="f"),
        psl.sd_prior(psl.SpikeSlab(psl.Discrete([0.5, 1], [0.5, 0.5])), "c", relative=True),
    ]
    model = psl.Model("y ~ x + f + (1 | c)", design_data(1), priors=priors)
    result = pickle.loads(
        pickle.dumps(model.test_zero(seed=1, method="indicator", target_mcse=0.1))
    )
    figure = result.plot()
    assert [each.get_xlabel() for each in figure.axes[1::2]] == [
        "f[T.q]",
        "f[T.r]",
        "SD of 1|c, over sigma",
    ]
    assert figure._repr_png_()
