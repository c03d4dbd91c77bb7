name: inspect
