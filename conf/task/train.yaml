name: train
