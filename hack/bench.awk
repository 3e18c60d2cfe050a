# Turns the output of BenchmarkCall or BenchmarkConversion into a Markdown table, a row for each case. Of
# several runs it takes the fastest, which other load has disturbed least.
BEGIN {
	header = "| Request | Answer | Spans | Order | otelhttp µs | Hand-rolled µs | Ours µs | ÷ otelhttp | ÷ hand-rolled | Allocations over otelhttp |"
}
/^Benchmark(Call|Conversion)\// {
	split($1, part, "/")
	row = part[2] " | " part[3] " | " part[4] " | " part[5]
	who = part[6]
	sub(/-[0-9]+$/, "", who)
	if (!(row in seen)) { seen[row]; rows[++n] = row }
	if (!((row, who) in us) || $3 / 1000 < us[row, who]) us[row, who] = $3 / 1000
	allocations[row, who] = $7
	next
}
/FAIL/ { failed = 1 }
/^ok/ { printf "." > "/dev/stderr"; next }
!printed[$0]++ { print }
END {
	if (failed || !n) exit 1
	print "\n" header "\n| --- | --- | --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |"
	for (i = 1; i <= n; i++) {
		row = rows[i]
		printf "| %s | %.1f | %.1f | %.1f | %.2f | %.3f | %d |\n", row, us[row, "otelhttp"], us[row, "hand-rolled"], us[row, "ours"],
			us[row, "ours"] / us[row, "otelhttp"], us[row, "ours"] / us[row, "hand-rolled"], allocations[row, "ours"] - allocations[row, "otelhttp"]
	}
}
