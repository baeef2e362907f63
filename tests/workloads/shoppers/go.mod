module stackwell.example/shoppers

go 1.19
