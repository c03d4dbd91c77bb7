name: t5
family: t5
checkpoint: google-t5/t5-small
lr: 1.0e-3
