"""One module for each public function: the flow of its data, from files to files."""
