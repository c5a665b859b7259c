import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, X6, paper_model

import singular_bayes as sb

ONE = sb.Mixture([1], [[0, 0]])
x = np.linspace(-1, 1, 20)


def test_import_loads_nothing_heavy():
    code = "import sys, singular_bayes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "sklearn", "pandas"} & set(loaded)


def test_the_api_page_lists_every_public_name():
    listed = set(
        re.findall(
            r"auto(?:function|class|module):: singular_bayes\.(\w+)", (ROOT / "chapters/appendix/api.md").read_text()
        )
    )
    assert listed == set(dir(sb))
    assert all(getattr(sb, name).__doc__ for name in listed)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("weights", lambda: sb.Mixture([0.5, 0.6], [[0], [1]])),
        ("means", lambda: sb.Mixture([0.5, 0.5], [[0]])),
        ("X", lambda: paper_model().fit(X6[:, 0])),
        ("X", lambda: paper_model().fit(X6 * np.inf)),
        ("X", lambda: paper_model().fit(X6 * 1e200)),
        ("'site'] are not numeric", lambda: paper_model().fit(pd.DataFrame({"x": x, "site": "north"}))),
        ("X must have 2 columns", lambda: ONE.log_density(X6)),
        ("n_components", lambda: paper_model(0).fit(X6)),
        ("weight_concentration_prior", lambda: paper_model(weight_concentration_prior=0).fit(X6)),
        ("mean_precision_prior", lambda: paper_model(mean_precision_prior=-1).fit(X6)),
        ("mean_prior", lambda: paper_model(mean_prior=[0, 0]).fit(X6)),
        ("init_params", lambda: paper_model(init_params=np.ones((6, 2))).fit(X6)),
        ("covariance_prior", lambda: sb.VariationalMixture(covariance_prior=[[-1]]).fit(X6)),
        ("degrees_of_freedom_prior", lambda: sb.VariationalMixture(degrees_of_freedom_prior=0.5).fit(np.eye(3))),
        ("features", lambda: sb.VariationalMixture().fit(np.eye(201))),
        ("concentrations", lambda: sb.phase_transition(ONE, [1, 0])),
        ("n_datasets", lambda: sb.phase_transition(ONE, [1], n_datasets=2.5)),
        ("start", lambda: sb.phase_transition(ONE, [1], start="best")),
        ("seed", lambda: sb.phase_transition(ONE, [1], seed=-1)),
        ("y", lambda: sb.sample_posterior("ax", x, x * np.nan)),
        ("same length", lambda: sb.sample_posterior("ax", x, x[1:])),
        ("y has shape", lambda: sb.sample_posterior("ax", x, x[:, None])),
        ("sample_weight", lambda: sb.sample_posterior("ax", x, x, sample_weight=x)),
        ("inverse_temperature", lambda: sb.sample_posterior("ax", x, x, inverse_temperature=0)),
        ("n_draws", lambda: sb.sample_posterior("ax", x, x, n_draws=3)),
        ("noise_std", lambda: sb.RegressionModel("ax", noise_std=0)),
        ("n_parameters", lambda: sb.RegressionModel(lambda x, w: w * x)),
        ("test_inputs", lambda: sb.covariate_shift("ax", [(0, 0)])),
        ("truth", lambda: sb.covariate_shift("ax", [(0, 1)], truth=lambda x: x[1:])),
        ("method", lambda: sb.covariate_shift("ax", [(0, 1)], method="nuts")),
        ("labellings", lambda: sb.exact.mixture_posterior(x[:, None], 3)),
        ("scale", lambda: sb.waic(np.eye(2), scale="log")),
    ],
)
def test_bad_input_is_named(argument, call):
    with pytest.raises(ValueError, match=argument):
        call()


def test_the_readmes_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], {})
    assert "0.000714" in capsys.readouterr().out
