# The baseline: a document's opening, cut to the training summaries' typical length.
name: lead
family: lead
