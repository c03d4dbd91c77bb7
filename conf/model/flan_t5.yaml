name: flan_t5
checkpoint: google/flan-t5-small
lr: 2.0e-4
