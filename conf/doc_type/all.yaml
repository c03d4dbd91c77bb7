# Every other file of this group, each with its share of the rows.
name: all
