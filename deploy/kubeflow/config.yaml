# The pipeline that ./compile compiles. Paths are as the pods see them.
src: /mnt/maskrecords/source
root: /mnt/maskrecords/root
build:
  size: 256
train:
  task: segment
blessing:
  min_score: 0.5
  max_regression: 0.01
