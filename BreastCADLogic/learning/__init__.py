"""Selection, classifiers, validation, ROC statistics and the model file."""

from ..lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "model": ["Model"],
        "model_file": ["load_model", "save_model"],
        "scoring": ["check_compatible", "score_lesion"],
        "settings": ["TrainingSettings"],
        "table_scoring": ["score_table"],
        "training": ["Training", "train", "train_table"],
    },
)
