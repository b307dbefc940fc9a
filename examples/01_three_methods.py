"""MDI, MDA and clustered MDA on twelve features whose truth is known.

I_1, I_2 and I_3 make the class; R_1 and R_2 copy I_1, R_3 copies I_2, and the N_ are noise.
"""

import distimp as di

panel = di.Panel(di.datasets.make_redundant(), target="y", horizon=0)
forest = di.ForestClassifier(n_estimators=300, max_features=1, min_samples_leaf=20)
result = di.importance(panel, forest)

# The groups were found from correlation alone, on each fold's training rows.
table = result.groups[["feature", "group"]].set_index("feature")
means = result.summary().pivot(index="name", columns="method", values="mean")
table = table.join(means[["mdi", "mda"]]).join(means["clustered_mda"], on="group")
print(table.round(4))

noise = table.filter(like="N_", axis=0)
print(f"\nMDI gives the noise {noise['mdi'].sum():.0%}; its best MDA is {noise['mda'].max():.4f}.")
print(
    f"Shuffled alone, I_1 costs {table.loc['I_1', 'mda']:.3f} in log-loss, as its copies cover "
    f"for it; with them, {table.loc['I_1', 'clustered_mda']:.3f}."
)
