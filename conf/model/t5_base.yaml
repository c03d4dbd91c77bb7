name: t5_base
checkpoint: google-t5/t5-base
lr: 2.0e-4
