# Turns BenchmarkPatchGrowth's output into a Markdown table. Of several runs it takes the fastest.
/^BenchmarkPatchGrowth\// {
	split($1, part, "/")
	shape = part[2]
	size = part[3] + 0
	if (!(shape in small)) { shapes[++n] = shape; small[shape] = size }
	if (!((shape, size) in ms) || $3 / 1e6 < ms[shape, size]) ms[shape, size] = $3 / 1e6
}
/FAIL/ { failed = 1 }
END {
	if (failed || !n) exit 1
	print "| Shape | Size | ms | ms at ten times the size | Ratio |\n| --- | ---: | ---: | ---: | ---: |"
	for (i = 1; i <= n; i++) {
		shape = shapes[i]
		first = ms[shape, small[shape]]
		second = ms[shape, 10 * small[shape]]
		printf "| %s | %d | %.2f | %.2f | %.1f |\n", shape, small[shape], first, second, second / first
	}
}
