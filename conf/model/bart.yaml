name: bart
checkpoint: facebook/bart-base
