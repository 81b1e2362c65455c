"""The blind stage: the predictions, and which rows will be analysed. No outcome value is read here."""
