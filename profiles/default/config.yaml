# A job that was cut off left nothing half-written, and continues from its last finished item.
rerun-incomplete: true
# One cell's failure does not stop the others.
keep-going: true
