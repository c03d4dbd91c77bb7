# Document and summary tokens count alike.
name: equal
doc_weight: 1.0
