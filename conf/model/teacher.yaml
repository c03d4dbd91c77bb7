# The teacher's own summaries of the scored rows.
name: teacher
family: teacher
