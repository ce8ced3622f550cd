module github.com/throng-sim/throng

go 1.26
