# Summaries that the data already holds, in the column that model.column names.
name: column
family: column
