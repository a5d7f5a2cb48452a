"""General Training eXtensions (Álvarez Casado and Bordallo López 2021, section 5), for students and networks alike."""
