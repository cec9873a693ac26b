"""What a captioner is taught by: losses, rewards and association models. They see it only as a `Writer`."""
