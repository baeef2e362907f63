module stackwell.example/spanlabels

go 1.19
