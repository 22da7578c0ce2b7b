"""The one path of a case, whatever its modality: exam, lesion masks, maps, features, score, files."""
