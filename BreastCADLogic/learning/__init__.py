"""Selection, classifiers, validation, ROC statistics and the model file."""
