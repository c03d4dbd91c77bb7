# A summary token counts twice as much as a document token.
name: double
doc_weight: 0.5
