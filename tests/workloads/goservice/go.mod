module stackwell.example/goservice

go 1.19
