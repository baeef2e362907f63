module stackwell.example/market

go 1.19
