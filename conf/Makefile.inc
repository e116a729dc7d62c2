EXTRA_DIST += conf
