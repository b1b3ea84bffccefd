"""Right and wrong uses of the package, for mypy alone. A wrong one that it misses leaves an unused ignore."""
# mypy: warn-unused-ignores

import fastforest as ff

X, y = [[0.0], [1.0]], [0, 1]

forest = ff.RandomForestRegressor(10, max_features=0.5, oob_score=True).set_params(n_jobs=1).fit(X, y)
print(forest.predict_interval(X), forest.score(X, y), forest.get_params(), [tree.tree_ for tree in forest])
print(forest.feature_importances_, forest.categories_, forest.max_features_, forest.n_outputs_)
print(forest.n_features_in_, forest.feature_names_in_, forest.estimators_, forest.estimators_samples_)
print(forest.n_estimators_, forest.oob_score_, forest.oob_prediction_, ff.inspection.shap_values(forest, X))
classifier = ff.ExtraTreesClassifier(voting="hard").set_fit_request(groups=False).fit(X, y)
print(classifier.classes_, classifier.n_classes_, classifier.oob_decision_function_)
pruned = ff.PrunedTreeClassifier(cv=2).set_score_request(sample_weight=True).fit(X, y)
print(pruned.tree_, pruned.ccp_alpha_, pruned.cv_results_, ff.plot.tree(pruned))
survival = ff.RandomSurvivalForest(min_samples_leaf=3)
print(survival.unique_times_, survival.is_event_time_, survival.oob_prediction_)
lasso = ff.linear.Lasso(0.1, positive=True).fit(X, y)
print(lasso.coef_, lasso.intercept_, lasso.feature_importances_, lasso.n_features_in_, lasso.score(X, y))
print(ff.linear.ElasticNet(0.1, 0.5), ff.linear.LogisticElasticNetCV(scoring="roc_auc").fit(X, y).classes_)

ff.Typo()  # type: ignore[attr-defined]
ff.RandomForestRegressor(n_estimator=3)  # type: ignore[call-arg]
ff.RandomForestRegressor(max_depth="3")  # type: ignore[arg-type]
ff.RandomForestRegressor(10, 3)  # type: ignore[call-arg]
ff.BaggedTreesRegressor(max_features=1)  # type: ignore[call-arg]
ff.PrunedTreeRegressor(ccp_alpha=0.1)  # type: ignore[call-arg]
ff.RandomSurvivalForest(monotonic_cst=None)  # type: ignore[call-arg]
ff.linear.Lasso(alpah=1)  # type: ignore[call-arg]
forest.predict_intervl(X)  # type: ignore[attr-defined]
print(forest.classes_)  # type: ignore[attr-defined]
print(lasso.coefs_)  # type: ignore[attr-defined]
