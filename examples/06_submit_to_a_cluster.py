"""Run rolling windows on a cluster, saving each one as it ends.

    python examples/06_submit_to_a_cluster.py [CLUSTER_FILE]

With no file it uses worker processes on this machine. With one from cluster_configs/, the same
study runs there and gives the same numbers.
"""

import sys
import tempfile

import distimp as di


def main(cluster="local"):
    # A frame is sent to the workers block by block, so they need no shared disk. With
    # `di.read_panel(path, ...)` they read their own dates instead, and this process holds none.
    panel = di.Panel(di.datasets.make_factors(n_dates=200, n_assets=100), "ret", horizon=1)
    study = di.Study(panel, model_params={"n_estimators": 20}, windows=di.Windows(120, step=40))
    print(study.describe(), end="\n\n")

    # Give a lasting folder as `out`, and a run that was stopped goes on from where it was.
    with tempfile.TemporaryDirectory() as out, di.open_cluster(cluster) as client:
        result = study.run(client, out)

    groups = result.summary().query("method == 'clustered_mda'")
    print(groups.pivot(index="track", columns="window", values="mean").round(3).to_string())


# Worker processes import this script, and must not run the study themselves.
if __name__ == "__main__":
    main(*sys.argv[1:])
