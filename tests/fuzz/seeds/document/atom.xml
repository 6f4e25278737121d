<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/e/"><entry><title type="html">One</title><link rel="alternate" href="1"/>
<updated>2024-03-15T11:30:00Z</updated><summary>Short</summary><content type="xhtml"><div>Text</div></content></entry></feed>
