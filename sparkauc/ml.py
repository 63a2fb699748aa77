"""Evaluators for pyspark.ml, which replace MLlib's classification evaluators."""

import math
from abc import abstractmethod
from typing import Any, Self

from pyspark.ml.evaluation import Evaluator
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasThreshold,
    HasWeightCol,
)
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
)
from pyspark.sql import DataFrame, Row
lazy from pyspark.ml.connect.readwrite import RemoteMLWriter

from sparkauc.api.multi_score_query import MultiScoreQuery
from sparkauc.core.metrics.multiclass import PredictedClassF1
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.parameters import PROB, THRESHOLD, ConstantParameter, Parameter
from sparkauc.core.spec.registry import METRICS, get_extra_parameters
from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect


def _is_binary_selection_metric(overload: type[Metric]) -> bool:
    reads_scores = any(
        isinstance(parameter, Parameter) and parameter.validator
        for parameter in overload.parameters[:2]
    )
    return overload.larger_is_better is not None and reads_scores and not _is_multiclass(overload)


def _is_multiclass(overload: type[Metric]) -> bool:
    return any(
        isinstance(parameter, Parameter) and parameter.is_class_scores
        for parameter in overload.parameters
    )


def _to_param_name(parameter: Parameter | ConstantParameter) -> str:
    """Return the MLlib name of `parameter`: camel case, with the suffix Col for a key column."""
    first, *rest = parameter.keyword.split("_")
    name = first + "".join(map(str.title, rest))
    return f"{name}Col" if isinstance(parameter, Parameter) and parameter.is_key else name


def _create_param(name: str, doc: str, is_text: bool) -> Param[Any]:
    converter = TypeConverters.toString if is_text else TypeConverters.toFloat
    return Param(Params._dummy(), name, doc, typeConverter=converter)


def _has_column(dataset: DataFrame, name: str) -> bool:
    return name in map(str.lower, dataset.columns)


_BINARY_METRICS = {
    name: overload for name, overload in METRICS.items() if _is_binary_selection_metric(overload)
}
# The parameters of those metrics other than the score, the label and the weight, by param name.
_PARAMETERS_BY_PARAM_NAME = {
    _to_param_name(parameter): parameter
    for parameter in get_extra_parameters([*_BINARY_METRICS.values()]).values()
}


_MULTICLASS_METRICS = {
    name: overload for name, overload in METRICS.items() if _is_multiclass(overload)
}
# For each MLlib metric name, the equivalent metric and its constants.
_MLLIB_MULTICLASS_ALIASES: dict[str, tuple[str, dict[str, Any]]] = {
    "f1": ("multiclass_f1", {"average": "weighted"}),
    "accuracy": ("multiclass_f1", {"average": "micro"}),
    "logLoss": ("multiclass_logloss", {}),
}


class _EvaluatorWriter(DefaultParamsWriter):
    """A writer whose `overwrite()` also works on Spark Connect.

    In PySpark 4.3, `MLWriter._handleOverwrite` reads `_jsparkSession`, which Connect lacks.
    """

    def _handleOverwrite(self, path: str) -> None:
        if is_connect(self.sparkSession):
            RemoteMLWriter.handleOverwrite(path, shouldOverwrite=True)
        else:
            super()._handleOverwrite(path)


# A saved evaluator stores its module, class and param names: see docs/stored-formats.md.
class _Evaluator(
    Evaluator,
    HasLabelCol,
    HasProbabilityCol,
    HasWeightCol,
    DefaultParamsReadable[Any],
    DefaultParamsWritable,
):
    metricName = _create_param("metricName", "the name of a sparkauc or MLlib metric", is_text=True)

    @abstractmethod
    def _get_overload(self) -> type[Metric]: ...

    def setParams(self, **params: str | float | None) -> Self:
        """Set any of the constructor's params."""
        self._set(**{name: value for name, value in params.items() if value is not None})
        self._get_overload()
        return self

    def getMetricName(self) -> str:
        return str(self.getOrDefault(self.metricName))

    def setMetricName(self, value: str) -> Self:
        return self.setParams(metricName=value)

    def setLabelCol(self, value: str) -> Self:
        return self.setParams(labelCol=value)

    def setProbabilityCol(self, value: str) -> Self:
        return self.setParams(probabilityCol=value)

    def setWeightCol(self, value: str) -> Self:
        return self.setParams(weightCol=value)

    def write(self) -> DefaultParamsWriter:
        return _EvaluatorWriter(self)

    def isLargerBetter(self) -> bool:
        return bool(self._get_overload().larger_is_better)

    def _compute_row(
        self, dataset: DataFrame, score: str, overload: type[Metric], arguments: dict[str, Any]
    ) -> Row:
        """Return the row counts of `evaluate`, and the result of `overload` as `value`."""
        weight = self._read_params({"weightCol": "weight"}).get("weight")
        query = MultiScoreQuery(dataset, score, self.getLabelCol(), None, weight, **arguments)
        query.add_metric("value", overload)
        [row] = query.build_table(None).collect()
        return row

    def _read_params(self, keywords: dict[str, str]) -> dict[str, Any]:
        """Return the value of each param that has one, under its keyword in `keywords`."""
        return {
            keyword: self.getOrDefault(param)
            for param, keyword in keywords.items()
            # MLlib reads an empty column name as no column.
            if self.isDefined(param) and self.getOrDefault(param) != ""
        }


class BinaryEvaluator(_Evaluator, HasRawPredictionCol, HasThreshold):
    """Evaluates a binary classifier exactly.

    By default every metric reads ``probability``, or ``rawPrediction`` if the model gives no
    probability. If one of the two column params is set, every metric reads it. If both are, rank
    metrics such as ``auc`` read ``rawPredictionCol``, and the others ``probabilityCol``. Either may
    be a number or a Vector of length 2. A metric that is undefined on the data raises an error,
    because a hyperparameter search would select a NaN as the best result.

    Parameters
    ----------
    metricName : str
        ``areaUnderROC``, or any scalar metric for which either larger or smaller is better.
    rawPredictionCol, probabilityCol, labelCol, weightCol : str
        A row with a NULL in a column that the metric reads is skipped.
    threshold, beta, maxFpr, clickValue, impressionCost, groupCol, **metric_params
        Passed to the metrics that have such an argument. Name any other argument in camel case.

    Examples
    --------
    >>> from sparkauc.ml import BinaryEvaluator
    >>> BinaryEvaluator(rawPredictionCol="prob").evaluate(predictions)
    0.8333333333333334
    """

    def __init__(
        self,
        *,
        rawPredictionCol: str | None = None,
        probabilityCol: str | None = None,
        labelCol: str | None = None,
        weightCol: str | None = None,
        metricName: str | None = None,
        threshold: float | None = None,
        beta: float | None = None,
        maxFpr: float | None = None,
        clickValue: float | None = None,
        impressionCost: float | None = None,
        groupCol: str | None = None,
        **metric_params: str | float,
    ) -> None:
        super().__init__()
        self._setDefault(metricName="areaUnderROC", beta=1.0)
        self.setParams(
            rawPredictionCol=rawPredictionCol,
            probabilityCol=probabilityCol,
            labelCol=labelCol,
            weightCol=weightCol,
            metricName=metricName,
            threshold=threshold,
            beta=beta,
            maxFpr=maxFpr,
            clickValue=clickValue,
            impressionCost=impressionCost,
            groupCol=groupCol,
            **metric_params,
        )

    def setRawPredictionCol(self, value: str) -> Self:
        return self.setParams(rawPredictionCol=value)

    def setThreshold(self, value: float) -> Self:
        return self.setParams(threshold=value)

    def _get_overload(self) -> type[Metric]:
        metrics = _BINARY_METRICS | {"areaUnderROC": _BINARY_METRICS["auc"]}
        name = self.getMetricName()
        if name not in metrics:
            hint = " For areaUnderPR use average_precision." if name == "areaUnderPR" else ""
            raise InputError(f"metricName {name!r} is not one of {', '.join(metrics)}.{hint}")
        return metrics[name]

    def _choose_score_column(self, dataset: DataFrame, overload: type[Metric]) -> str:
        is_rank_metric = overload().is_rank_metric() and PROB not in overload.parameters
        has_threshold = THRESHOLD in overload.parameters
        if self.isSet(self.rawPredictionCol):
            reads_raw_prediction = is_rank_metric or not self.isSet(self.probabilityCol)
        else:
            has_probability = self.isSet(self.probabilityCol) or _has_column(dataset, "probability")
            reads_raw_prediction = not has_probability and (is_rank_metric or has_threshold)
        if reads_raw_prediction and has_threshold and not self.isSet(self.threshold):
            raise InputError(
                f"{overload.name} would apply the default threshold 0.5 to the raw predictions in "
                f"{self.getRawPredictionCol()}. Set threshold, such as 0 for LinearSVC, or name a "
                "column of probabilities as probabilityCol."
            )
        return self.getRawPredictionCol() if reads_raw_prediction else self.getProbabilityCol()

    def _evaluate(self, dataset: DataFrame) -> float:
        overload = self._get_overload()
        arguments = self._read_params(
            {name: parameter.keyword for name, parameter in _PARAMETERS_BY_PARAM_NAME.items()}
        )
        score = self._choose_score_column(dataset, overload)
        row = self._compute_row(dataset, score, overload, arguments)
        if row.value is None:
            raise InputError(
                f"{overload.name} is undefined on these {row.rows} rows, of which "
                f"{row.positives} are positive. Give every fold rows of both classes, with "
                "fewer folds or a foldCol, and use a threshold that some scores reach."
            )
        return float(row.value)


for _name, _parameter in _PARAMETERS_BY_PARAM_NAME.items():
    if not hasattr(BinaryEvaluator, _name):
        _is_text = _parameter.type_categories in (None, {"text"})
        _param = _create_param(_name, f"a metric's {_parameter.keyword}", _is_text)
        setattr(BinaryEvaluator, _name, _param)


class MulticlassEvaluator(_Evaluator, HasPredictionCol):
    """Evaluates a classifier of K classes exactly.

    MLlib's ``accuracy`` and ``f1`` read ``predictionCol`` where it exists, and so follow the
    model's thresholds. Otherwise a metric reads ``probabilityCol``. A param that the metric would
    ignore is an error. So is a metric that is undefined on the data, because a hyperparameter
    search would select a NaN as the best result.

    Parameters
    ----------
    metricName : str
        ``multiclass_auc``, ``multiclass_logloss``, ``multiclass_f1`` or ``top_k_accuracy``. Or
        MLlib's ``accuracy``, ``logLoss`` or ``f1``, the default, which is weighted by class.
    probabilityCol, predictionCol, labelCol, weightCol : str
        A row with a NULL in a column that the metric reads is skipped.
    average : str
        For ``multiclass_auc`` and ``multiclass_f1``, by default ``macro``, and for ``f1``.
    k : int
        For ``top_k_accuracy``.

    Examples
    --------
    >>> from sparkauc.ml import MulticlassEvaluator
    >>> MulticlassEvaluator(probabilityCol="probs", metricName="accuracy").evaluate(animals)
    0.75
    """

    average = _create_param("average", "how the classes are averaged", is_text=True)
    k = _create_param("k", "the number of highest scores for top_k_accuracy", is_text=False)

    def __init__(
        self,
        *,
        probabilityCol: str | None = None,
        labelCol: str | None = None,
        weightCol: str | None = None,
        metricName: str | None = None,
        average: str | None = None,
        k: int | None = None,
        predictionCol: str | None = None,
    ) -> None:
        super().__init__()
        self._setDefault(metricName="f1")
        columns = {"probabilityCol": probabilityCol, "labelCol": labelCol, "weightCol": weightCol}
        self.setParams(**columns, metricName=metricName, average=average, k=k)
        self.setParams(predictionCol=predictionCol)

    def setPredictionCol(self, value: str) -> Self:
        return self.setParams(predictionCol=value)

    @classmethod
    def read(cls) -> DefaultParamsReader[Any]:
        return _MulticlassReader(cls)

    def _resolve_metric_name(self) -> tuple[str, dict[str, Any]]:
        name = self.getMetricName()
        if name not in _MULTICLASS_METRICS | _MLLIB_MULTICLASS_ALIASES:
            valid_names = ", ".join([*_MULTICLASS_METRICS, *_MLLIB_MULTICLASS_ALIASES])
            raise InputError(f"metricName {name!r} is not one of {valid_names}.")
        return _MLLIB_MULTICLASS_ALIASES.get(name, (name, {}))

    def _get_overload(self) -> type[Metric]:
        return _MULTICLASS_METRICS[self._resolve_metric_name()[0]]

    def _find_ignored_params(self) -> list[str]:
        name = self.getMetricName()
        used_params = {parameter.name for parameter in self._get_overload().parameters}
        used_params |= {"predictionCol"} if name in ("accuracy", "f1") else set()
        used_params -= {"average"} if name == "accuracy" else set()
        optional_params = "average", "k", "predictionCol"
        return [
            param for param in optional_params if self.isSet(param) and param not in used_params
        ]

    def _evaluate(self, dataset: DataFrame) -> float:
        name = self.getMetricName()
        for param in self._find_ignored_params():
            raise InputError(
                f"metricName {name!r} does not use {param}={self.getOrDefault(param)!r}. Remove "
                f"that param, as with evaluator.clear(evaluator.{param}), or choose another metric."
            )
        is_prediction_set = self.isSet(self.predictionCol)
        if name not in ("accuracy", "f1") or not (
            is_prediction_set or _has_column(dataset, "prediction")
        ):
            return self._compute_value(dataset, self.getProbabilityCol(), self._get_overload())
        value = self._compute_value(dataset, self.getPredictionCol(), PredictedClassF1)
        # A renamed probability column may come from a different model than `prediction`.
        if not is_prediction_set and self.getProbabilityCol() != "probability":
            value_from_scores = self._compute_value(
                dataset, self.getProbabilityCol(), self._get_overload()
            )
            if not math.isclose(value, value_from_scores, rel_tol=1e-9):
                raise InputError(
                    f"{name} is {value} by the column prediction, but {value_from_scores} by the "
                    f"highest of {self.getProbabilityCol()}. Set predictionCol to choose a column, "
                    "or use metricName 'multiclass_f1' for the highest probability."
                )
        return value

    def _compute_value(self, dataset: DataFrame, score: str, overload: type[Metric]) -> float:
        keywords = {name: name for name in ("average", "k") if self.isSet(name)}
        constants = self._resolve_metric_name()[1] | self._read_params(keywords)
        row = self._compute_row(dataset, score, overload, constants)
        if row.value is None:
            raise InputError(
                f"{overload.name} is undefined on these {row.rows} rows. Give every fold rows of "
                "at least two classes, with fewer folds or a foldCol."
            )
        return float(row.value)


class _MulticlassReader(DefaultParamsReader[Any]):
    """A reader that loads each param that the metric ignores as a default value.

    Saved evaluators can have such params. PySpark's reader would set them, and `evaluate` would
    then reject them.
    """

    def load(self, path: str) -> MulticlassEvaluator:
        evaluator: MulticlassEvaluator = super().load(path)
        for name in evaluator._find_ignored_params():
            evaluator._setDefault(**{name: evaluator.getOrDefault(name)})
            evaluator.clear(evaluator.getParam(name))
        return evaluator
