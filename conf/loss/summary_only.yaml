# The document is read but not learnt.
name: summary_only
doc_weight: 0.0
