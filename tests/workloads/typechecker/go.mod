module stackwell.example/typechecker

go 1.19
