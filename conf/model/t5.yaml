name: t5
checkpoint: google-t5/t5-small
