# Transformers' greedy decoding, with no rule of summexp's.
name: plain
clean: false
beams: 1
