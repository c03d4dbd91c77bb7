# The same rules, with beams.
name: beam
clean: true
beams: 4
