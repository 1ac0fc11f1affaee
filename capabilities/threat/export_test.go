package threat

var Canonical = canonical
