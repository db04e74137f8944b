"""Times lexsteer beside a textbook loop and other libraries, in one run."""
