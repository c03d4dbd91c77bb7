# Greedy, with rules against loops, invented names and numbers, and cut-off sentences.
name: clean
clean: true
beams: 1
